"""Where commands print: results on standard output, everything else on standard error."""

from gencner.system.terminal import PlainConsole

out = PlainConsole()
err = PlainConsole(stderr=True, soft_wrap=True)
