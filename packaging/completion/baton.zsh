#compdef baton
# Completes baton in zsh. The program supplies the candidates.

local -a lines
lines=("${(@f)$(${(Q)~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
compset -P 1 '-*='
case $lines[-1] in
:0) _files ;;
:16) _files -/ ;;
*)
    # _describe takes NAME:DESCRIPTION.
    lines=("${(@)lines[1,-2]//:/\\:}")
    lines=("${(@)lines/$'\t'/:}")
    _describe baton lines
    ;;
esac
