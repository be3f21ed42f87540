import fc from "fast-check";

const ODD = ["", " ", "\n", "\t", "\0", "\ud800", "__proto__", "9".repeat(30)];

/** One of the samples, with a few stretches cut out or replaced by scraps, which are given with spaces between. */
export function damaged(samples, scraps) {
  const edit = fc.tuple(fc.nat(), fc.nat(3), fc.constantFrom(...scraps.split(" "), ...ODD));
  return fc.tuple(fc.constantFrom(...samples), fc.array(edit, { maxLength: 3 })).map(([sample, edits]) =>
    edits.reduce((text, [at, cut, scrap]) => {
      const index = at % (text.length + 1);
      return text.slice(0, index) + scrap + text.slice(index + cut);
    }, sample),
  );
}

/** Fails if `read` throws anything but one of the errors, and unless it both accepted and refused a good share. */
export function fuzz(inputs, read, errors = [], numRuns = 1000) {
  let accepted = 0;
  const property = fc.property(inputs, (input) => {
    try {
      if (read(input) !== undefined) accepted++;
    } catch (error) {
      if (!errors.some((kind) => error instanceof kind)) throw error;
    }
  });
  fc.assert(property, { seed: 1, numRuns });
  if (Math.min(accepted, numRuns - accepted) < numRuns / 20) throw new Error(`${accepted} of ${numRuns} were accepted`);
}
