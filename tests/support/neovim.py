"""Real, headless Neovim, used as a person uses it: by keys, commands and menus."""

import os
import re
import shutil
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pynvim

from tests.support.command import wait_until
from tests.support.real_clis import tool

PLUGIN = Path(__file__).parents[2] / "editor-client" / "nvim"
ON_DEMAND = f"vim.opt.runtimepath:append([[{PLUGIN}]])\n"
WITH_PLUGIN = ON_DEMAND + 'vim.lsp.enable("parley")\n'

# A menu or a question stays open until the test answers it.
PROMPTS = """
vim.ui.select = function(items, options, choose)
  _G.menu = {
    labels = vim.tbl_map(options.format_item or tostring, items),
    choose = function(index) choose(items[index], index) end,
  }
end
vim.ui.input = function(options, answer) _G.question = { options = options, answer = answer } end
_G.messages = {}
vim.notify = function(message) table.insert(_G.messages, message) end
"""
WINDOWS = """
return vim.tbl_map(function(window)
  local lines = vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(window), 0, -1, false)
  return { window, vim.api.nvim_win_get_config(window).relative ~= "", table.concat(lines, "\\n") }
end, vim.api.nvim_list_wins())
"""


def headless(home):
    """The start of a command line for Neovim, with this checkout's `parley` on its PATH."""
    (home / "editor-bin").mkdir(exist_ok=True)
    shutil.copy(Path(sys.executable).with_name("parley"), home / "editor-bin")
    path = f"PATH={home / 'editor-bin'}{os.pathsep}{os.environ['PATH']}"
    return ["env", path, str(tool("nvim")), "--headless"]


@contextmanager
def neovim(home, folder, config):
    """Neovim in `folder`, with `config` as its init.lua. It must end with no error shown."""
    (home / "init.lua").write_text(PROMPTS + config)
    argv = [*headless(home), "--embed", "-n", "-u", str(home / "init.lua")]
    with pynvim.attach("child", argv=argv) as nvim:
        nvim.chdir(str(folder))
        try:
            yield Neovim(nvim)
            assert not re.search(r"E\d+:|Error|traceback", nvim.command_output("messages"))
        finally:
            print(*nvim.exec_lua("return messages"), nvim.command_output("messages"), sep="\n")
            with suppress(EOFError):
                nvim.quit()


class Neovim:
    def __init__(self, nvim):
        self.nvim = nvim
        self.command = nvim.command

    def value(self, expression, *arguments):
        return self.nvim.exec_lua(f"return {expression}", *arguments)

    def edit(self, file):
        """Open a file, and wait until the server has it."""
        self.command(f"edit {file}")
        wait_until(lambda: self.value("#vim.lsp.get_clients({ name = 'parley', bufnr = 0 }) > 0"))

    def press(self, keys):
        self.nvim.feedkeys(self.nvim.replace_termcodes(keys), "t", escape_csi=False)

    def completions(self, line):
        return self.nvim.funcs.getcompletion(line, "cmdline")

    def menu(self):
        return wait_until(lambda: self.value("menu and menu.labels"))

    def choose(self, start):
        """Pick the first entry of the open menu that starts so."""
        labels = self.menu()
        found = [number for number, label in enumerate(labels, 1) if label.startswith(start)]
        assert found, labels
        self.nvim.exec_lua("local open = menu; menu = nil; open.choose(...)", found[0])

    def answer(self, text):
        wait_until(lambda: self.value("question ~= nil"))
        self.nvim.exec_lua("local open = question; question = nil; open.answer(...)", text)

    def told(self, words):
        """Wait for a message that holds `words`. Neovim 0.11 echoes a server's, unnotified."""

        def said():
            return [*self.value("messages"), *self.nvim.command_output("messages").splitlines()]

        return wait_until(lambda: next((message for message in said() if words in message), None))

    def shows(self, *wanted):
        """Wait until the buffer's diagnostics are these (line, votes or "changed")."""

        def matching():
            found = sorted(self.value("vim.diagnostic.get(0)"), key=lambda d: d["lnum"])
            votes = [(d["lnum"] + 1, _votes(d)) for d in found]
            return [found] if votes == list(wanted) else None

        return wait_until(matching)[0]

    def windows(self, *, floating=False):
        return [window for window, _ in self._contents(floating)]

    def window_with(self, words, *, floating=False):
        """Wait for a window whose buffer holds `words`."""
        return wait_until(
            lambda: next((w for w, shown in self._contents(floating) if words in shown), None)
        )

    def _contents(self, floating):
        """Each window and its text, read in one call, as a window can close at any time."""
        found = {handle: rest for handle, *rest in self.nvim.exec_lua(WINDOWS)}
        windows = (window for window in self.nvim.api.list_wins() if window.handle in found)
        return [(w, found[w.handle][1]) for w in windows if found[w.handle][0] == floating]

    def hover(self, line):
        self.press(f"<Esc>{line}G^K")
        window = self.window_with("Parley", floating=True)
        shown = text(window)
        self.nvim.api.win_close(window, True)
        return shown


def _votes(diagnostic):
    is_changed = diagnostic["message"].startswith("Changed,")
    return "changed" if is_changed else diagnostic["user_data"]["lsp"]["data"]["votes"]


def text(window):
    return "\n".join(window.buffer[:])
