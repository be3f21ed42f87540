import { shellWord } from "../shell-word.ts";
import type { CommandOutline, Offer, OptionOutline, Outline } from "./outline.ts";

export function bashScript({ options, commands }: Outline): string {
  const names = commands.map(({ name }) => name);
  const top = { name: "", description: "", options, arguments: [{ offer: names, repeats: false }] };
  return `# Prints what may stand at a place in a command: "flags", an option that takes a value, or an argument's number.
_baton_offer() {
  case "$1 $2" in
${[top, ...commands].flatMap(casesOf).join("\n")}
    *) return 1 ;;
  esac
}

_baton() {
  # Bash also splits words at = and :, so those with no space between them are joined again.
  local line=\${COMP_LINE:0:COMP_POINT} words=() word
  for word in "\${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    if [[ \${#words[@]} -gt 0 && $line != [[:space:]]* ]]; then words[\${#words[@]}-1]+=$word; else words+=("$word"); fi
    line=\${line#*"$word"}
  done

  local current=\${words[\${#words[@]}-1]} command= place=1 option= offer
  for word in "\${words[@]:1:\${#words[@]}-2}"; do
    if [[ $option ]]; then option=
    elif [[ $word == -* ]]; then _baton_offer "$command" "$word" >/dev/null && option=$word
    elif [[ $command ]]; then place=$((place + 1))
    else command=$word
    fi
  done
  if [[ $option ]]; then place=$option
  elif [[ $current == --*=* ]]; then place=\${current%%=*}
  elif [[ $current == -* ]]; then place=flags
  fi

  offer=$(_baton_offer "$command" "$place")
  COMPREPLY=()
  case $offer in
    :files) compopt -o default ;;
    :folders) compopt -o dirnames ;;
    *) COMPREPLY=($(compgen -W "$offer" -- "$2")) ;;
  esac
}

complete -F _baton baton`;
}

function casesOf({ name, options, arguments: given }: CommandOutline): string[] {
  const at = (place: string): string => shellWord(`${name} ${place}`);
  const valueCase = ({ flags, value }: OptionOutline): string[] => (value ? [arm(flags.map(at).join("|"), value)] : []);
  const allFlags = options.flatMap(({ flags }) => flags);
  return [
    arm(at("flags"), allFlags),
    ...options.flatMap(valueCase),
    ...given.map(({ offer, repeats }, index) => arm(repeats ? `${at("")}[0-9]*` : at(String(index + 1)), offer)),
  ];
}

function arm(pattern: string, offer: Offer): string {
  return `    ${pattern}) echo ${shellWord(Array.isArray(offer) ? offer.join(" ") : `:${offer}`)} ;;`;
}
