# Completes baton in bash, with bash-completion. The program supplies the candidates.
# shellcheck shell=bash

_baton() {
    # shellcheck disable=SC2034 # _init_completion sets all four.
    local cur prev words cword line
    _init_completion -n =: || return
    COMPREPLY=()
    while IFS= read -r line; do
        case $line in
        :0) compopt -o default ;;
        :16) compopt -o dirnames ;;
        :4) ;;
        *) printf -v "COMPREPLY[${#COMPREPLY[@]}]" %q "${line%%$'\t'*}" ;;
        esac
    done < <("${words[0]/#\~/$HOME}" __complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
    # Bash replaces only what follows a colon, and the names of EKS contexts have several.
    __ltrim_colon_completions "${cur#-*=}"
}

complete -F _baton baton
