import { LOADS } from "../loads/loads.js";
import { rounded } from "../summary.js";
import { contests } from "./tables.js";

const [WIDTH, LEFT, BAR_ROOM, ROW, GAP, TOP] = [720, 190, 460, 24, 14, 44];
const COLOURS = { Baton: "#2563eb", Ceiling: "#cbd5e1" };

/** The first load on each store, as bars on one linear scale. */
export function chart(results) {
  const groups = contests(results)
    .filter(({ own }) => own.name === LOADS.tasks.title)
    .map(({ store, own, rivals }) => ({
      store,
      bars: [{ name: "Baton", figure: own }, ...rivals].filter(({ figure }) => figure),
    }))
    .toReversed();
  const most = Math.max(...groups.flatMap(({ bars }) => bars.map(({ figure }) => figure.median)));
  const marks = [];
  let y = TOP;
  for (const { store, bars } of groups) {
    marks.push(`<text x="16" y="${y + 14}" font-weight="bold">${store}</text>`);
    for (const { name, figure } of bars) {
      const length = Math.max(1, Math.round((BAR_ROOM * figure.median) / most));
      marks.push(
        `<text x="${LEFT - 8}" y="${y + 14}" text-anchor="end">${name}</text>`,
        `<rect x="${LEFT}" y="${y}" width="${length}" height="${ROW - 6}" fill="${COLOURS[name] ?? "#64748b"}"/>`,
        `<text x="${LEFT + length + 6}" y="${y + 14}">${rounded(figure.median)}</text>`,
      );
      y += ROW;
    }
    y += GAP;
  }
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${y}" width="${WIDTH}" font-family="sans-serif" font-size="13">
<title>Worker tasks a second</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="26" font-size="15" font-weight="bold">Worker tasks a second: runs of ten, 64 in flight</text>
${marks.join("\n")}
</svg>
`;
}
