"""Write each lesson as a notebook too, beside its page, and link to it under the title.

The notebook is made from the page once its cells have run, so it needs none of these extensions:
derivations become formulas, and figures become pictures.
"""

import json
import re
from pathlib import Path

import nbformat
from bs4 import BeautifulSoup
from docutils import nodes
from nbformat import v4

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def write_notebook(app, doctree):
    name = app.env.docname
    if not re.fullmatch(r"tutorial|lessons/(?!index).+", name):
        return
    notebook = v4.new_notebook(cells=merged(cells_of(doctree)), metadata={"kernelspec": KERNEL})
    path = Path(app.outdir, f"{name}.ipynb")
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, path)
    link = f'<p class="notebook"><a href="{path.name}" download>Download as a notebook</a></p>'
    title = doctree.next_node(nodes.title)
    title.parent.insert(title.parent.index(title) + 1, nodes.raw("", link, format="html"))


def cells_of(parent, depth=0):
    """Markdown as text, and code as cells."""
    for node in parent.children:
        if isinstance(node, nodes.section):
            yield from cells_of(node, depth + 1)
        elif isinstance(node, nodes.title):
            yield f"{'#' * depth} {inline(node)}"
        elif node.get("nb_element") == "cell_code":
            yield from code_cell(node)
        else:
            yield markdown(node)


def merged(parts):
    """A cell for each piece of code, and one for the text of each section between those."""
    cells = []
    for part in filter(None, parts):
        if not isinstance(part, str):
            cells.append(part)
        elif cells and cells[-1].cell_type == "markdown" and not part.startswith("#"):
            cells[-1].source += f"\n\n{part}"
        else:
            cells.append(v4.new_markdown_cell(part))
    return cells


def code_cell(cell):
    tags = cell["cell_metadata"].get("tags", [])
    blocks = list(cell.findall(nodes.literal_block))
    code = [each.astext() for each in blocks if each.parent.get("nb_element") == "cell_code_source"]
    printed = [each.astext() for each in blocks if "stream" in each["classes"]]
    if "solution" in tags:
        yield folded("Solution", fenced(code[0]))
    elif code:
        outputs = [v4.new_output("stream", text=text) for text in printed]
        yield v4.new_code_cell(code[0], outputs=outputs, metadata={"tags": tags})
    for raw in cell.findall(nodes.raw):
        yield from map(figure, BeautifulSoup(raw.astext(), "html.parser").select("figure.picture"))


def figure(element):
    """A figure with sliders shows its first frame, and folds away those along each slider."""

    def picture(frame):
        return f"![]({frame['image']})\n\n*{frame['caption']}*"

    if not element.script:
        return picture({"image": element.img["src"], "caption": element.figcaption.text})
    data = json.loads(element.script.string)
    sliders = element.select("input")
    first = [slider["value"] for slider in sliders]
    parts = [picture(data["frames"][",".join(first)])]
    for k, (slider, labels) in enumerate(zip(sliders, data["labels"], strict=True)):
        keys = (",".join([*first[:k], str(j), *first[k + 1 :]]) for j in range(len(labels)))
        frames = [
            f"**{slider.parent.text} = {label}**\n\n{picture(data['frames'][key])}"
            for label, key in zip(labels, keys, strict=True)
        ]
        parts.append(folded(f"Move the slider for {slider.parent.text}", "\n\n".join(frames)))
    return "\n\n".join(parts)


def markdown(node):
    match node:
        case nodes.paragraph():
            return inline(node)
        case nodes.math_block():
            return f"$$\n{node.astext().strip()}\n$$"
        case nodes.literal_block():
            return fenced(node.astext(), node.get("language", "python"))
        case nodes.table():
            rows = [[inline(cell) for cell in row] for row in node.findall(nodes.row)]
            rows.insert(1, ["---"] * len(rows[0]))
            escaped = ([cell.replace("|", r"\vert ") for cell in row] for row in rows)
            return "\n".join(f"| {' | '.join(row)} |" for row in escaped)
        case nodes.bullet_list() | nodes.enumerated_list():
            mark = "- " if isinstance(node, nodes.bullet_list) else "1. "
            return "\n".join(mark + markdown(item).replace("\n", "\n   ") for item in node)
        case nodes.container() if node.get("design_component") == "dropdown":
            title, *body = node.children
            return folded(title.astext(), "\n\n".join(map(markdown, body)))
        case nodes.caption() | nodes.title() | nodes.rubric():
            return f"*{inline(node)}*"
        case nodes.Invisible() | nodes.raw():
            return ""
    return "\n\n".join(filter(None, map(markdown, node.children)))


def inline(node):
    match node:
        case nodes.Text():
            return re.sub(r"([*_$<])", r"\\\1", node.astext().replace("\n", " "))
        case nodes.math():
            return f"${' '.join(node.astext().split())}$"
        case nodes.literal():
            return f"`{node.astext()}`"
    text = "".join(map(inline, node.children))
    if isinstance(node, nodes.reference) and "://" in node.get("refuri", ""):
        return f"[{text}]({node['refuri']})"
    mark = {nodes.emphasis: "*", nodes.strong: "**"}.get(type(node), "")
    return f"{mark}{text}{mark}"


def fenced(code, language="python"):
    return f"```{'python' if language == 'default' else language}\n{code}\n```"


def folded(title, body):
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def setup(app):
    app.connect("doctree-read", write_notebook)
    return {"parallel_read_safe": True}
