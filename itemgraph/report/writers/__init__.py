"""Writing a document as HTML or as Markdown, and tables as LaTeX."""
