"""A hook for MkDocs, which cannot link to the repository's files outside docs/."""

import posixpath
import re


def on_page_markdown(markdown, page, **_):
    """The page, with each link out of docs/ replaced by its text and the file's path in the repository."""

    def as_text(link):
        path = posixpath.normpath(posixpath.join("docs", posixpath.dirname(page.file.src_uri), link["target"]))
        if path.startswith("docs/"):
            return link[0]
        return f"`{path}`" if path.endswith(link["text"].strip("`")) else f"{link['text']} (`{path}`)"

    return re.sub(r"\[(?P<text>[^][]+)\]\((?P<target>\.\./[^)]+)\)", as_text, markdown)
