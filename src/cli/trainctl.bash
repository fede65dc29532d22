# Completion for trainctl, from its own help and the folders in the storage.
# shellcheck shell=bash

# Not through compgen, which would expand what a folder's name holds.
_trainctl_trials() {
    local storage=${TRAIN_STORAGE:-train_results} index folder word
    local -A offered=()
    for ((index = 2; index < COMP_CWORD - 1; index++)); do
        [[ ${COMP_WORDS[index]} == --storage ]] && storage=${COMP_WORDS[index + 1]}
    done
    for folder in "${storage/#\~/$HOME}"/*/*_????????; do
        [[ -e $folder/trial.json ]] || continue
        word=${folder%/*}
        for word in "${word##*/}" "${folder##*/}" "${folder##*_}"; do
            [[ $word == "$1"* && -z ${offered[$word]:-} ]] && COMPREPLY+=("$word") && offered[$word]=1
        done
    done
    compopt -o filenames 2>/dev/null || true
}

_trainctl() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} help words
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        words=$("$1" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')
    else
        help=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(-[a-z], \)\?\(--[a-z-]\+\( [^ ]\+\)\?\).*/\2/p')
        if [[ $previous == --format ]]; then
            words="csv jsonl"
        elif [[ $previous == -o || $'\n'$help == *$'\n'"$previous "* ]]; then
            return 0 # a flag's value, for which the shell offers files
        elif [[ $current == -* ]]; then
            words=$(cut -d ' ' -f 1 <<<"$help")
        else
            _trainctl_trials "$current"
            return 0
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _trainctl trainctl
