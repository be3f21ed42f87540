const MAX_LENGTH = 40;
/** A step that only prepares for the job. */
const PRELUDE = /^(cd|test|if|\[\[?|\.|source|sleep|export|set|umask|command|mkdir|pgrep|pidof)(\s|$)/;
/** What stands before a step's own words: `then`, or a shell or Perl that is given them as text. */
const OPENING = /^(then|(\S*\/)?((ba|da|z|k)?sh|perl)( +-\w+)+) +/;
/** A program that runs the one that matters. */
const RUNNER =
  /^(env|exec|nice|ionice|nohup|time|timeout|chronic|flock|sudo|run-one|bundle|(ba|da|z|k)?sh|(python|php|perl|ruby|node)[\d.]*)$/;
const NOT_A_PROGRAM = /^-|^\w+=|^\d+[smhd]?$|\.(lock|lck|pid)$|\/lock\//;

/** A few words that say what a command is, such as `backup` or `certbot-renew`. */
export function labelOf(command: string): string {
  const steps = command.split(/&&|\|\||;/).map((step) =>
    step
      .replace(/["'(){}]/g, "")
      .trim()
      .replace(OPENING, ""),
  );
  const step = steps.find((each) => !PRELUDE.test(each)) ?? steps[0] ?? "";
  const words = (step.split(/[|<>#]/)[0] ?? "").split(/\s+/);
  const fileOf = (word: string): string => word.slice(word.lastIndexOf("/") + 1);
  const at = words.findIndex((word) => !NOT_A_PROGRAM.test(word) && !RUNNER.test(fileOf(word)));
  const [program = "", next = ""] = words.slice(Math.max(at, 0));
  const label = `${fileOf(program).replace(/(?<=.)\.\w+$/, "")} ${/^[a-z][a-z:_-]*$/.test(next) ? next : ""}`;
  const parts = label
    .slice(0, MAX_LENGTH)
    .toLowerCase()
    .match(/[\p{L}\d]+/gu);
  return parts?.join("-") ?? "job";
}
