# shellcheck shell=bash
# Completion for train_vae, train_dalle, generate and dalle, in bash, and in zsh after bashcompinit.
# Source this file. Commands, flags and values are read from --help.

# Prints a line for each flag of this command: its name, its placeholder and its choices, if any.
_dalle_flags() {
  "$@" --help 2>/dev/null | awk '
    function flush(  choices) {
      if (flag == "") return
      gsub(/ +/, " ", text)
      if (placeholder ~ /^(NAME|LIST)$/ && match(text, /: [a-z0-9_.-]+(, [a-z0-9_.-]+)+/)) {
        choices = substr(text, RSTART + 2, RLENGTH - 2)
        gsub(/,|\.$/, "", choices)
      }
      print flag, placeholder, choices
      flag = ""
    }
    /^(  -., |      )--/ {
      flush()
      text = substr($0, 7)
      split(substr(text, 1, index(text "  ", "  ")), words, " ")
      flag = words[1]
      placeholder = words[2]
      next
    }
    /^       / { text = text $0; next }
    { flush() }
    END { flush() }'
}

_dalle_presets() {
  local program
  program=$(realpath "$(command -v "$1")")
  find -H "${program%/bin/*}/share/dalle/configs" -name '*.yaml' -exec basename -s .yaml {} + \
    2>/dev/null
}

# _dalle_offer TYPED [KEPT]: adds the lines of its input that begin with TYPED, each after KEPT.
_dalle_offer() {
  local word
  while IFS= read -r word; do
    if [[ -n $word && $word == "$1"* ]]; then COMPREPLY+=("${2:-}$word"); fi
  done
}

# Where it offers nothing, the shell completes a file's name.
_dalle_complete() {
  local typed=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]} choices
  local command=("${COMP_WORDS[0]/#\~/$HOME}")
  COMPREPLY=()
  if [[ ${command[0]##*/} == dalle ]]; then
    if ((COMP_CWORD == 1)); then
      _dalle_offer "$typed" < <("${command[@]}" --help 2>/dev/null |
        awk '/^  [a-z]/ { print $1 } END { print "--help\n--version" }')
      return 0
    fi
    command+=("${COMP_WORDS[1]}")
  fi
  # Bash makes three words of --flag=value.
  if [[ $typed == = ]]; then
    typed=
  elif [[ $flag == = ]]; then
    flag=${COMP_WORDS[COMP_CWORD - 2]}
  fi

  if [[ $typed == -* ]]; then
    _dalle_offer "$typed" < <(_dalle_flags "${command[@]}" | cut -d ' ' -f 1)
  elif [[ $flag == --config ]]; then
    # Presets would hide the files, so they give way to a YAML file whose name has been begun.
    if [[ -z $typed || -z $(compgen -f -X '!*.yaml' -- "$typed") ]]; then
      _dalle_offer "$typed" < <(_dalle_presets "${command[0]}")
    fi
  elif [[ $flag == --* ]]; then
    choices=$(_dalle_flags "${command[@]}" | grep -- "^$flag " | cut -d ' ' -f 3- | tr ' ' '\n')
    # In a list, the last item is completed.
    _dalle_offer "${typed##*,}" "${typed%"${typed##*,}"}" <<<"$choices"
  fi
}

complete -o default -F _dalle_complete train_vae train_dalle generate dalle
