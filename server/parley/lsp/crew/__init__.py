"""The crew in an editor. It is loaded at first use, by `parley.lsp.commands.crew`."""
