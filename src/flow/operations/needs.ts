import type { Needs } from "../../service/needs.ts";
import type { FlowDialect } from "../dialect.ts";

export type FlowNeeds = Needs & { flows: FlowDialect };
