# shellcheck shell=bash
# Bash completion for weft. It reads commands and flags from --help, and so is never out of date.
_weft() {
  local current=${COMP_WORDS[COMP_CWORD]} command=("${COMP_WORDS[0]}") word help choices
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word != -- ]] || return 0
  done
  while true; do
    help=$("${command[@]}" --help 2>/dev/null)
    choices=$(sed -n '/^Subcommands:/,/^$/s/^  \([a-z][a-z]*\).*/\1/p' <<<"$help")
    word=${COMP_WORDS[${#command[@]}]}
    if ((${#command[@]} == COMP_CWORD)) || [[ -z $word ]] || ! grep -qxF -- "$word" <<<"$choices"; then
      break
    fi
    command+=("$word")
  done
  if [[ $current == -* ]]; then
    choices=$(grep -E '^  -' <<<"$help" | cut -d' ' -f3 | grep -oE -- '--[[:alnum:]_-]+')
  elif [[ ${command[1]:-} == run && -n $current ]] && ! compgen -f -- "$current" >/dev/null; then
    choices=$("${command[0]}" list 2>/dev/null | cut -d' ' -f1)
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}
complete -o default -F _weft weft
