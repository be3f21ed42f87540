import { build } from "./build.js";
import { install } from "./install.js";

install();
await build();
