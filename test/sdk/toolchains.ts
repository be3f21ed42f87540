import { spawnSync } from "node:child_process";
import { copyFileSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { type ProcessOptions, startProcess } from "../support/cli.ts";

const here = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const works = (command: string, ...args: string[]) => spawnSync(command, args).status === 0;

async function run(command: string, args: string[], options: ProcessOptions) {
  const { code, stdout, stderr } = await startProcess(command, args, options).ended;
  if (code !== 0) throw new Error(`${command} ${args.join(" ")} failed:\n${stdout}\n${stderr}`);
}

interface Toolchain {
  needs: string;
  isPresent: boolean;
  /** Installs the SDK under `cwd`, and gives the commands that start its programs. */
  install(options: ProcessOptions): Promise<{ worker: string[]; secrets: string[] }>;
}

export const PYTHON: Toolchain = {
  needs: "python3 with venv",
  isPresent: works("python3", "-c", "import ensurepip, venv"),
  async install(options) {
    const python = join(options.cwd, "venv/bin/python");
    await run("python3", ["-m", "venv", "venv"], options);
    await run(python, ["-m", "pip", "install", "-r", here("requirements.txt")], options);
    return { worker: [python, here("worker.py")], secrets: [python, here("manage_secrets.py")] };
  },
};

/** The default `java` is often older than another that is installed beside it. */
function findJdk(leastVersion: number) {
  const inside = (folder: string, home = "") =>
    existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name, home)) : [];
  const homes = [
    process.env.JAVA_HOME ?? [],
    inside("/usr/lib/jvm"),
    inside("/Library/Java/JavaVirtualMachines", "Contents/Home"),
  ].flat();
  return homes.find((home) => {
    if (!["bin/javac", "release"].every((file) => existsSync(join(home, file)))) return false;
    return Number(/^JAVA_VERSION="(\d+)/m.exec(readFileSync(join(home, "release"), "utf8"))?.[1]) >= leastVersion;
  });
}

const jdk = findJdk(21);

export const JAVA: Toolchain = {
  needs: "Maven and a JDK 21 or later",
  isPresent: jdk !== undefined && works("sh", "-c", "command -v mvn"),
  async install(options) {
    const libraries = join(options.cwd, "lib");
    // Maven writes beside its project file.
    copyFileSync(here("pom.xml"), join(options.cwd, "pom.xml"));
    const goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";
    await run("mvn", ["--batch-mode", "--quiet", goal, `-DoutputDirectory=${libraries}`], options);
    const classPath = ["-cp", [join(libraries, "*"), options.cwd].join(delimiter)];
    await run(
      `${jdk}/bin/javac`,
      [...classPath, "-d", options.cwd, here("CountWorker.java"), here("ManageSecrets.java")],
      options,
    );
    const java = [`${jdk}/bin/java`, ...classPath];
    return { worker: [...java, "CountWorker"], secrets: [...java, "ManageSecrets"] };
  },
};
