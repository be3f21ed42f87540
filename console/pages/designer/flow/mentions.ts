import type { AnyNode, Identifier, Pattern } from "acorn";
import { ancestor } from "acorn-walk";
import { JavaScript, SYNTAX } from "../../../../src/expressions/javascript.ts";
import { bindingsIn, findReferences, type Reference } from "../../../../src/expressions/references.ts";

/** Stands for any index of a list. */
export const ITEM = Symbol("item");
/** The name is not a key here but the value, as in `trigger.name`. */
export const VALUE = Symbol("value");

/** The keys that lead from a global to a name, which is the last. */
export interface Route {
  steps: (string | typeof ITEM | typeof VALUE)[];
  /** Something else may be there in a run. */
  isUnsure?: boolean;
}

export type Syntax = "template" | "expression" | "body";

/** Where a name is written. `{ a }` is short for `{ a: a }`, and `half` says which of the two is meant. */
interface Mention {
  at: number;
  half?: "key" | "value";
}

export interface Found {
  mentions: Mention[];
  /** It may depend on the name in a way that cannot be followed. */
  isUnclear: boolean;
}

const OPEN = "${{";
const COMPARES = ["===", "!==", "==", "!="];

/** Each piece of JavaScript in a text, at its own offsets. Gives nothing if one is broken. */
function parse(text: string, syntax: Syntax): AnyNode[] | undefined {
  try {
    if (syntax === "body") return [JavaScript.parse(text, { ...SYNTAX, allowReturnOutsideFunction: true })];
    if (syntax === "expression") return [JavaScript.parseExpressionAt(text, 0, SYNTAX)];
    const trees: AnyNode[] = [];
    for (let open = text.indexOf(OPEN); open >= 0; open = text.indexOf(OPEN, trees.at(-1)?.end))
      trees.push(JavaScript.parseExpressionAt(text, open + OPEN.length, SYNTAX));
    return trees;
  } catch {
    return undefined;
  }
}

export function referencesIn(text: string, syntax: Syntax): Reference[] {
  return parse(text, syntax)?.flatMap(findReferences) ?? [];
}

/** Follows the globals through members, destructuring and constants, to where they reach `name` by one of the routes. */
export function findMentions(text: string, syntax: Syntax, routes: Route[], name: string): Found {
  const trees = parse(text, syntax);
  const found: Found = { mentions: [], isUnclear: !trees && text.includes(name) };
  for (const tree of trees ?? []) new Search(text, tree, name, found).fromGlobals(routes);
  return found;
}

function fixedText(node: AnyNode): string | undefined {
  if (node.type === "TemplateLiteral" && node.expressions.length === 0)
    return node.quasis[0]?.value.cooked ?? undefined;
  return node.type === "Literal" ? String(node.value) : undefined;
}

function isBlank(node: AnyNode): boolean {
  if (node.type === "ObjectExpression") return node.properties.length === 0;
  return node.type === "ArrayExpression" ? node.elements.length === 0 : node.type === "Literal";
}

/** Whether the parent's value is the node's, wherever that has members. */
function handsOn(parent: AnyNode, node: AnyNode): boolean {
  if (parent.type !== "LogicalExpression") return /^(Chain|Parenthesized)Expression$/.test(parent.type);
  return parent.operator === "&&" ? parent.right === node : parent.left === node && isBlank(parent.right);
}

/** Set if the parent only tests the node's value: to what it is compared with, if anything. */
function comparedWith(parent: AnyNode, node: AnyNode): AnyNode[] | undefined {
  if (parent.type === "SwitchStatement") return parent.cases.flatMap(({ test }) => test ?? []);
  if (parent.type === "BinaryExpression" && COMPARES.includes(parent.operator))
    return [parent.left === node ? parent.right : parent.left];
  const isGuard = parent.type === "LogicalExpression" && parent.operator === "&&";
  return isGuard || parent.type === "UnaryExpression" || ("test" in parent && parent.test === node) ? [] : undefined;
}

class Search {
  private readonly text: string;
  private readonly name: string;
  private readonly found: Found;
  /** Each name that is read, with the nodes around it and the one that declares it. */
  private readonly uses: { id: Identifier; trail: AnyNode[]; scope: object | undefined }[] = [];
  private readonly scopeOf: ReturnType<typeof bindingsIn>;
  private readonly followed = new Set<AnyNode>();

  constructor(text: string, tree: AnyNode, name: string, found: Found) {
    [this.text, this.name, this.found, this.scopeOf] = [text, name, found, bindingsIn(tree)];
    const note = (id: Identifier, _state: unknown, trail: AnyNode[]): void =>
      void this.uses.push({ id, trail: [...trail], scope: this.scopeOf(id.name, trail) });
    const visitors = { Identifier: note, VariablePattern: note };
    ancestor(tree, visitors);
  }

  fromGlobals(routes: Route[]): void {
    for (const { id, trail } of this.uses.filter(({ scope }) => !scope)) {
      const parent = trail.at(-2);
      const isShort = parent?.type === "Property" && parent.shorthand;
      this.follow(trail, this.take(routes, id, false, isShort ? "value" : undefined));
    }
  }

  /** Notes a key that is the name, and gives the routes that go on below it. */
  private take(routes: Route[], key: AnyNode, isComputed: boolean, half?: Mention["half"]): Route[] {
    const text = key.type === "Identifier" && !isComputed ? key.name : fixedText(key);
    const isIndex = isComputed && (text === undefined || /^\d+$/.test(text));
    return routes.flatMap(({ steps: [step, ...steps], isUnsure }) => {
      if (step === VALUE || (step === ITEM && !isIndex)) this.found.isUnclear ||= text !== "length";
      else if (step === ITEM || (text === step && steps.length > 0)) return { steps, isUnsure };
      else if (text === step) this.note(key, isUnsure, half);
      else this.found.isUnclear ||= text === undefined;
      return [];
    });
  }

  private note({ start, end }: AnyNode, isUnsure: boolean | undefined, half?: Mention["half"]): void {
    const at = this.text.slice(start, end).indexOf(this.name);
    if (isUnsure || at < 0) this.found.isUnclear = true;
    else if (!this.found.mentions.some((known) => known.at === start + at))
      this.found.mentions.push({ at: start + at, half });
  }

  /** `routes` begin at the value of the trail's last node. */
  private follow(trail: AnyNode[], routes: Route[]): void {
    const [node, parent, above] = [trail.at(-1), trail.at(-2), trail.slice(0, -1)];
    if (routes.length === 0) return;
    if (!node || !parent) this.found.isUnclear = true;
    else if (handsOn(parent, node)) this.follow(above, routes);
    else if (parent.type === "MemberExpression" && parent.object === node)
      this.follow(above, this.take(routes, parent.property, parent.computed));
    else if (parent.type === "VariableDeclarator") {
      const declaration = trail.at(-3);
      const isConstant = declaration?.type === "VariableDeclaration" && declaration.kind === "const";
      this.bind(parent.id, routes, isConstant ? above : undefined);
    } else if (parent.type === "AssignmentExpression" && parent.right === node)
      this.bind(parent.left, routes, undefined);
    else if (parent.type === "BinaryExpression" && parent.operator === "in" && parent.right === node)
      this.take(routes, parent.left, true);
    else {
      const others = comparedWith(parent, node);
      if (!others) this.found.isUnclear = true;
      else if (routes.some(({ steps }) => steps[0] === VALUE)) this.compare(others);
    }
  }

  private compare(others: AnyNode[]): void {
    for (const other of others) {
      if (fixedText(other) === this.name) this.note(other, false);
      else this.found.isUnclear ||= fixedText(other) === undefined;
    }
  }

  /** `trail` leads to the declaration, if that is of constants. Any other variable may come to hold something else. */
  private bind(pattern: Pattern, routes: Route[], trail: AnyNode[] | undefined): void {
    if (routes.length === 0) return;
    if (pattern.type === "AssignmentPattern" && isBlank(pattern.right)) this.bind(pattern.left, routes, trail);
    else if (pattern.type === "ObjectPattern") {
      for (const part of pattern.properties) {
        if (part.type === "RestElement") this.found.isUnclear = true;
        else
          this.bind(part.value, this.take(routes, part.key, part.computed, part.shorthand ? "key" : undefined), trail);
      }
    } else if (pattern.type === "Identifier" && trail && !this.followed.has(pattern)) {
      this.followed.add(pattern);
      const scope = this.scopeOf(pattern.name, trail);
      for (const use of this.uses)
        if (use.id !== pattern && use.id.name === pattern.name && use.scope === scope) this.follow(use.trail, routes);
    } else this.found.isUnclear = true;
  }
}
