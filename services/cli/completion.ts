import { Argument, type Command } from "commander";
import { example } from "./flags/options.js";

/** Gives a command that has only its name so far its flags and subcommands. */
type Declare = (command: Command) => Promise<void>;

/** Each asks `heddle` at every Tab, so it is never out of date. Without an answer it completes file names. */
const scripts = {
  bash: `_heddle() {
  mapfile -t COMPREPLY < <(heddle completion bash -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _heddle heddle`,
  zsh: `_heddle() {
  local answer=$(heddle completion zsh -- "\${(@)words[2,CURRENT]}" 2>/dev/null)
  if [[ -n $answer ]]; then compadd -- "\${(@f)answer}"; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
compdef _heddle heddle`,
  fish: `function __heddle_complete
  set -l present (commandline -ct)
  heddle completion fish -- (commandline -opc)[2..] "$present" 2>/dev/null | string match -r '.+'
  or __fish_complete_path "$present"
end
complete -c heddle -f -a '(__heddle_complete)'`,
};

export function declareCompletion(command: Command, declareOther: Declare): void {
  command
    .addArgument(new Argument("<shell>").choices(Object.keys(scripts)))
    .argument("[words...]", "a command line to complete; the script passes it")
    .addHelpText(
      "after",
      example(
        'eval "$(heddle completion bash)"   # in ~/.bashrc, or with zsh in ~/.zshrc',
        "heddle completion fish > ~/.config/fish/completions/heddle.fish",
      ),
    )
    .action(async (shell: keyof typeof scripts, words: string[]) => {
      if (words.length === 0) return console.log(scripts[shell]);
      const typed = words.at(-1) ?? "";
      const program = command.parent as Command;
      const named = program.commands.find((each) => each.name() === words[0] && each !== command);
      if (named) await declareOther(named);
      for (const word of candidates(program, words.slice(0, -1), typed)) {
        if (word.startsWith(typed)) console.log(word);
      }
    });
}

function candidates(program: Command, before: readonly string[], typed: string): readonly string[] {
  if (before.includes("--")) return [];
  let command = program;
  for (const word of before) command = command.commands.find((each) => each.name() === word) ?? command;
  const options = command.createHelp().visibleOptions(command);
  const open = options.find(({ long, short, required }) => required && [long, short].includes(before.at(-1) ?? ""));
  if (open) return open.argChoices ?? [];
  if (typed.startsWith("-")) return options.flatMap(({ long }) => long ?? []);
  return command.registeredArguments[0]?.argChoices ?? command.commands.map((each) => each.name());
}
