"""What stands in for container images."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..programs import baton_program


@dataclass(frozen=True)
class Image:
    """The programs in `folder`, ahead of this machine's, which a container also sees."""

    folder: Path
    entrypoint: tuple = ()

    @property
    def search_path(self):
        return f"{self.folder}:{os.environ['PATH']}"

    def locate(self, program):
        """Wherever a real image keeps a program, this one has it in its folder."""
        own = Path(self.folder) / Path(program).name
        return str(own) if own.exists() else program


@dataclass
class Inert:
    """Runs no process. A test may change the fields while its pods exist."""

    ready: bool = True
    ignores_deletion: bool = False


def baton_image():
    return Image(baton_program().parent, (baton_program().name,))
