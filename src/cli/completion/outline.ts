import type { Command } from "commander";

/** What may be offered for an argument or for an option's value. With no words, that is nothing. */
export type Offer = "files" | "folders" | string[];

export interface OptionOutline {
  flags: string[];
  description: string;
  /** Undefined for a switch. */
  value?: Offer;
}

export interface CommandOutline {
  name: string;
  description: string;
  options: OptionOutline[];
  arguments: { offer: Offer; repeats: boolean }[];
}

export interface Outline {
  options: OptionOutline[];
  commands: CommandOutline[];
}

/** In a usage, a word with no `|` is otherwise a placeholder. */
const LONE_WORDS = ["break"];

/** All that `--help` would show, as the shells need it. */
export function outlineOf(program: Command): Outline {
  const help = program.createHelp();
  const commands = help.visibleCommands(program);
  const offerFor = (placeholder: string): Offer => {
    if (placeholder.includes("|") || LONE_WORDS.includes(placeholder)) return placeholder.split("|");
    if (placeholder === "command") return commands.map((command) => command.name());
    return /^files?\b/.test(placeholder) ? "files" : placeholder === "folder" ? "folders" : [];
  };
  const optionsOf = (command: Command): OptionOutline[] =>
    help.visibleOptions(command).map(({ short, long, flags, description }) => {
      const placeholder = /<(.+)>/.exec(flags)?.[1];
      const value = placeholder === undefined ? undefined : offerFor(placeholder);
      return { flags: [short, long].flatMap((flag) => flag ?? []), description, value };
    });
  return {
    options: optionsOf(program),
    commands: commands.map((command) => ({
      name: command.name(),
      description: command.description(),
      options: optionsOf(command),
      arguments: command.registeredArguments.map((each) => ({ offer: offerFor(each.name()), repeats: each.variadic })),
    })),
  };
}
