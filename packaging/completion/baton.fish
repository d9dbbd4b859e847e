# Completes baton in fish. The program supplies the candidates.

function __baton_complete
    set -l words (commandline -opc)
    set -l partial (commandline -ct)
    set -l lines ($words[1] __complete $words[2..] "$partial" 2>/dev/null)
    set -l flag (string match -r -- '^-[^=]*=' "$partial")
    set -l value (string replace -r -- '^-[^=]*=' '' "$partial")
    switch "$lines[-1]"
        case :0
            set lines (__fish_complete_path "$value")
        case :16
            set lines (__fish_complete_directories "$value")
        case '*'
            set -e lines[-1]
    end
    string join -- \n "$flag"$lines
end

complete -c baton -f -a '(__baton_complete)'
