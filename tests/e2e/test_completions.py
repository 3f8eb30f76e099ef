"""The real shells complete, and the manual page names, all that --help lists."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

PACKAGING = Path(__file__).parents[2] / "packaging"

# Each takes the file of completions and then command lines, and prints for each the words on offer and a line with "=".
BASH = r"""
source /usr/share/bash-completion/bash_completion; source "$1"
for COMP_LINE in "${@:2}"; do
  read -ra COMP_WORDS <<<"${COMP_LINE/=/ = }"
  [[ $COMP_LINE != *' ' ]] || COMP_WORDS+=('')
  COMP_POINT=${#COMP_LINE} COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMPREPLY=()
  _ketamux ketamux 2>/dev/null
  printf '%s\n' "${COMPREPLY[@]}" =
done
"""
FISH = r"""
source $argv[1]
for line in $argv[2..]; complete --do-complete $line | string replace -r '^--[a-z]*=|\t.*' ''; echo =; end
"""
# zsh completes only at a terminal. There ^T notes each word that a completion adds, and then clears the line.
ZSH = r"""
zmodload zsh/zpty
export ZDOTDIR=${1:h}
cat >$ZDOTDIR/.zshrc <<'END'
fpath=($ZDOTDIR $fpath); autoload compinit; compinit -uD
compadd() {
  local -a found
  if [[ ${@[1,(i)(-|--)]} != *-[OAD]\ * ]]; then builtin compadd -O found "$@"; print -rl -- $found >>$ZDOTDIR/words; fi
  builtin compadd "$@"
}
note() { zle complete-word; print = >>$ZDOTDIR/words; BUFFER=; }
zle -N note; bindkey '^T' note; unsetopt auto_list; PS1='ready>'
END
zpty shell zsh -di
zpty -r shell seen '*ready>*'
zpty -w shell "${(pj:\C-t:)@[2,-1]}"$'\C-t'exit
zpty -r shell >/dev/null
cat $ZDOTDIR/words
"""
SHELLS = {"bash": ["bash", "--norc", "-c", BASH, "bash"], "fish": ["fish", "--no-config", "-c", FISH],
          "zsh": ["zsh", "-f", "-c", ZSH, "zsh"]}


@pytest.fixture(scope="module")
def options(binary):
    """Of each command. The program itself is the empty one."""
    def help_of(command):
        return subprocess.run([binary, *command.split(), "--help"], capture_output=True, text=True, check=True).stdout

    listing = re.search(r"^Subcommands:\n(.*?)\n\n", help_of("") + "\n", re.MULTILINE | re.DOTALL | re.IGNORECASE)[1]
    return {command: set(re.findall(r"^ +(?:-\w, *)?(--[\w-]+)", help_of(command), re.MULTILINE))
            for command in ["", *re.findall(r"^  (\w+)", listing, re.MULTILINE)]}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_commands_options_and_files(binary, options, tmp_path, shell):
    script, folder = tmp_path / "_ketamux", tmp_path / "files"
    script.write_bytes(subprocess.check_output([PACKAGING / "write-completions", binary, shell]))
    folder.mkdir()
    (folder / "my file.yml").touch()
    wanted = {shlex.join(["ketamux", *command.split(), "--"]): names for command, names in options.items()}
    wanted |= {"ketamux ": options.keys() - {""}, "ketamux --expand-env ch": {"check"},
               "ketamux check -c ring --ex": {"--expand-env"}}
    wanted |= {f"ketamux {start}m": {"my file.yml"}
               for start in ["-c ", "check --config=", "status --token-file ", "diff old ", "import "]}
    wanted |= {f"ketamux {start}m": set() for start in ["drain ", "keys --prefix "]} | {"ketamux --listen st": set()}
    path = f"{binary.parent}:{os.defpath}"
    output = subprocess.run([*SHELLS[shell], script, *wanted], cwd=folder, stdout=subprocess.PIPE, text=True,
                            timeout=60, env={"HOME": str(tmp_path), "PATH": path, "TERM": "dumb"}).stdout
    offers = [set(each.replace("\\ ", " ").splitlines()) - {""} for each in output.split("=\n")]
    assert dict(zip(wanted, offers)) == wanted


def test_the_manual_page_names_every_command_and_option(options):
    page = (PACKAGING / "ketamux.1").read_text().replace("\\-", "-")
    assert {"drain", "check"} < options.keys() and "--wait" in options["drain"]
    for command, names in options.items():
        assert [word for word in [f"ketamux {command}", *names] if word not in page] == []
