import { rounded } from "../summary.js";
import { serversWith } from "./tables.js";
import { STORES } from "./targets.js";

const [WIDTH, LEFT, BAR_ROOM, ROW, GAP] = [720, 190, 460, 22, 10];
const COLOURS = { Baton: "#2563eb", Ceiling: "#cbd5e1" };
const PANELS = { workers: "Each engine's own workers", tasks: "Conductor's protocol, with update-v2" };

/** The two main loads on each store, as bars on one linear scale. */
export function chart(results) {
  const barsOf = (what, store) =>
    serversWith(results[store], [what]).map((who) => ({ who, rate: results[store][what][who].median }));
  const all = Object.keys(PANELS).flatMap((what) => STORES.flatMap((store) => barsOf(what, store)));
  const most = Math.max(...all.map(({ rate }) => rate));
  const marks = [];
  let y = GAP;
  for (const [what, title] of Object.entries(PANELS)) {
    marks.push(`<text x="16" y="${y + 16}" font-size="15" font-weight="bold">${title}: tasks a second</text>`);
    y += ROW + GAP;
    for (const store of STORES.filter((each) => results[each]?.[what])) {
      marks.push(`<text x="16" y="${y + 13}" font-weight="bold">${store}</text>`);
      for (const { who, rate } of barsOf(what, store)) {
        const length = Math.max(1, Math.round((BAR_ROOM * rate) / most));
        marks.push(
          `<text x="${LEFT - 8}" y="${y + 13}" text-anchor="end">${who}</text>`,
          `<rect x="${LEFT}" y="${y}" width="${length}" height="${ROW - 6}" fill="${COLOURS[who] ?? "#64748b"}"/>`,
          `<text x="${LEFT + length + 6}" y="${y + 13}">${rounded(rate)}</text>`,
        );
        y += ROW;
      }
      y += GAP;
    }
  }
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${y}" width="${WIDTH}" font-family="sans-serif" font-size="13">
<title>Worker tasks a second, in runs of ten with 64 in flight</title>
<rect width="100%" height="100%" fill="#fff"/>
${marks.join("\n")}
</svg>
`;
}
