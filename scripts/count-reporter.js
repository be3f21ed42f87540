/** Ends Vitest's output with a plain count. A file that did not load, or an error outside any test, is a failure. */
export default class CountReporter {
  onTestRunEnd(modules, unhandledErrors) {
    const count = (state) => modules.flatMap(({ children }) => [...children.allTests(state)]).length;
    const suites = modules.flatMap((module) => [module, ...module.children.allSuites()]);
    const broken = suites.filter((suite) => suite.errors().length > 0).length + unhandledErrors.length;
    const line = `${count("passed")} passed, ${count("failed") + broken} failed`;
    process.once("exit", () => console.log(line));
  }
}
