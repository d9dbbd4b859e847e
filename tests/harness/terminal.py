"""A pseudo-terminal for a command to draw on."""

import fcntl
import os
import pty
import struct
import termios
from contextlib import suppress


class Terminal:
    """Give `fd` to a command as its output. `shown` is what `shows` has read so far."""

    def __init__(self, sandbox, columns):
        self._screen, self.fd = pty.openpty()
        sandbox.callback(os.close, self._screen)
        sandbox.callback(os.close, self.fd)
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
        os.set_blocking(self._screen, False)
        self.shown = bytearray()

    def type(self, keys):
        os.write(self._screen, keys.encode())

    def shows(self, text):
        with suppress(BlockingIOError):
            self.shown.extend(os.read(self._screen, 65536))
        return text in self.shown
