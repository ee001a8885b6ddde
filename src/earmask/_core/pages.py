"""Reports as single HTML files, which hold their own pictures and audio, and no scripts."""

import base64
import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from earmask import __version__
from earmask._core.atomic import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_page(path: Path, template: str, **values: object) -> None:
    """Fill in a template. Every value is escaped, so that users' names stay text."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("earmask"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    write_text(path, templates.get_template(template).render(version=__version__, **values))


def figure_url(figure: "Figure") -> str:
    file = io.BytesIO()
    with warnings.catch_warnings():
        # Names in scripts that the charts' font lacks are still right in the tables.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(file, format="webp", dpi=130, pil_kwargs={"quality": 90})
    return data_url("image/webp", file.getvalue())


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
