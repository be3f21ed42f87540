import { build } from "./build.js";
import { installForBuild, installSqlite } from "./install.js";

installForBuild();
installSqlite();
await build();
