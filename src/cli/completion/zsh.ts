import { shellWord } from "../shell-word.ts";
import type { CommandOutline, Offer, OptionOutline, Outline } from "./outline.ts";

export function zshScript({ options, commands }: Outline): string {
  return `#compdef baton

_baton() {
  local curcontext=$curcontext state state_descr line
  local -A opt_args
  local -a subcommands=(
${commands.map(({ name, description }) => `    ${shellWord(`${name}:${description}`)}`).join("\n")}
  )
  _arguments -C ${options.flatMap(optionSpecs).map(shellWord).join(" ")} '1:command:->command' '*::argument:->rest' && return
  case $state:$words[1] in
    command:*) _describe command subcommands ;;
${commands.map(caseOf).join("\n")}
  esac
}

# From a folder in fpath, this file is the function's first call.
if [[ $funcstack[1] == _baton ]]; then _baton "$@"; else compdef _baton baton; fi`;
}

function caseOf({ name, options, arguments: given }: CommandOutline): string {
  const specs = [
    ...options.flatMap(optionSpecs),
    ...given.map(({ offer, repeats }) => `${repeats ? "*" : ""}:argument:${actionOf(offer)}`),
  ];
  return `    rest:${name}) _arguments -S ${specs.map((spec) => `\\\n      ${shellWord(spec)}`).join(" ")} ;;`;
}

function optionSpecs({ flags, description, value }: OptionOutline): string[] {
  const about = `[${description.replace(/[\\[\]:]/g, "\\$&")}]`;
  return flags.map((flag) =>
    value ? `*${flag}${flag.startsWith("--") ? "=" : "+"}${about}:value:${actionOf(value)}` : `${flag}${about}`,
  );
}

function actionOf(offer: Offer): string {
  if (!Array.isArray(offer)) return offer === "files" ? "_files" : "_files -/";
  // With an empty action, zsh would only list an option at this place, and not complete it.
  return offer.length > 0 ? `(${offer.join(" ")})` : '_guard "^-*"';
}
