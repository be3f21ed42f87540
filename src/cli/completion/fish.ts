import type { CommandOutline, Offer, OptionOutline, Outline } from "./outline.ts";

export function fishScript({ options, commands }: Outline): string {
  const atTop = "complete -c baton -n __fish_use_subcommand";
  return `function __baton_in --argument-names name
    set -l words (commandline -opc)
    test "$words[2]" = $name
end

# Whether the cursor is at this argument of the command. The other words are its options that take a value.
function __baton_at --argument-names name wanted
    __baton_in $name; or return
    set -l place 1
    set -l option
    for word in (commandline -opc)[3..-1]
        if test -n "$option"
            set option
        else if contains -- $word $argv[3..-1]
            set option $word
        else if not string match -q -- '-*' $word
            set place (math $place + 1)
        end
    end
    test -z "$option"; and contains -- $wanted $place any
end

complete -c baton -f
${options.map((option) => `${atTop} ${optionSpec(option)}`).join("\n")}
${commands.map(({ name, description }) => `${atTop} -a ${name} -d ${quote(description)}`).join("\n")}
${commands.flatMap(linesOf).join("\n")}`;
}

function linesOf({ name, options, arguments: given }: CommandOutline): string[] {
  const valued = options.flatMap(({ flags, value }) => (value ? flags : []));
  return [
    ...options.map((option) => `complete -c baton -n '__baton_in ${name}' ${optionSpec(option)}`),
    ...given.map(({ offer, repeats }, index) => {
      const condition = ["__baton_at", name, repeats ? "any" : index + 1, ...valued].join(" ");
      return `complete -c baton -n ${quote(condition)} ${offerSpec(offer)}`;
    }),
  ];
}

function optionSpec({ flags, description, value }: OptionOutline): string {
  const names = flags.map((flag) => (flag.startsWith("--") ? `-l ${flag.slice(2)}` : `-s ${flag.slice(1)}`));
  return [...names, ...(value ? ["-r", offerSpec(value)] : []), "-d", quote(description)].join(" ");
}

function offerSpec(offer: Offer): string {
  if (offer === "files") return "-F";
  return `-f -a ${quote(offer === "folders" ? "(__fish_complete_directories)" : offer.join(" "))}`;
}

/** Unlike other shells, fish reads a backslash inside single quotes. */
function quote(text: string): string {
  return `'${text.replace(/[\\']/g, "\\$&")}'`;
}
