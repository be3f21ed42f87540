// npm runs this to pack a checkout, to install in one, to link one, and in its own clone of a git URL.
import { existsSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { build } from "./build.js";
import { installForBuild, installSqlite } from "./install.js";
import { ROOT } from "./project.js";

const { npm_command: command, npm_config_global_prefix: prefix, npm_package_name: name } = process.env;
const isNpmsClone = /_cacache.tmp.git-clone/.test(ROOT);
// In its clone npm runs this twice: from a nested `npm install`, which has this variable, and then to pack.
const isNested = "_PACOTE_NO_PREPARE_" in process.env;

// npm hands these down, but they are not meant for the install of what the build needs.
for (const setting of ["global", "location", "dry_run", "allow_scripts"]) delete process.env[`npm_config_${setting}`];

if (!(isNpmsClone && isNested)) {
  installForBuild();
  if (!isNpmsClone && command !== "pack") installSqlite();
  await build();
  if (isNpmsClone) removeGlobalLink();
}

/**
 * The nested install inherits `--global`, so it replaces the package's folder with a link to the clone, which npm is
 * about to delete. No dependency is lost with that folder only because package.json has `bundleDependencies`: npm
 * unpacks such a package before any other.
 */
function removeGlobalLink() {
  const installed = join(prefix, "lib/node_modules", name);
  if (!existsSync(installed) || realpathSync(installed) !== realpathSync(ROOT)) return;
  unlinkSync(installed);
  mkdirSync(installed);
}
