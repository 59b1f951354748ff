"""Build with ``sphinx-build -W docs docs/_build``."""

import os
import sys
from pathlib import Path

import reflr

EXTENSIONS = Path(__file__).parent / "_ext"
sys.path.insert(0, str(EXTENSIONS))
os.environ["PYTHONPATH"] = str(EXTENSIONS)  # for the kernels that run the pages
os.environ["TQDM_DISABLE"] = "1"  # a slow cell would draw a progress bar on stderr

project = html_title = "reflr"
release = reflr.__version__
html_show_copyright = html_show_sourcelink = False

extensions = [
    "lesson_directives",
    "myst_nb",
    "sphinx-mathjax-offline",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "sphinx_design",
]
exclude_patterns = ["_build", "jupyter_execute"]

myst_enable_extensions = ["colon_fence", "dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "inline"
nb_execution_raise_on_error = nb_execution_show_tb = nb_merge_streams = True
nb_execution_timeout = 300
nb_output_stderr = "error"
nb_eval_name_regex = ".+"  # expressions, not only names
nb_render_markdown_format = "myst"
nb_code_prompt_show = "Solution"  # only a coding exercise's solution is ever folded
nb_code_prompt_hide = "Hide the solution"

autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False  # a method is described once, where it is first declared
autodoc_default_options = {"members": True}
napoleon_use_ivar = True
napoleon_attr_annotations = False
toc_object_entries = False

html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["lessons.css"]
html_js_files = ["explorer.js"]
html_favicon = "_static/icon.svg"
copybutton_exclude = ".linenos, .gp, .go"
mathjax3_config = {"chtml": {"displayAlign": "left", "displayIndent": "0.5em"}}
