"""A parser of the pages that runs, sweeps and comparisons write."""

from html.parser import HTMLParser


class ReportPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.rows, self.text, self._in_row = [], [], "", False
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag == "tr":
            self.rows.append([])
            self._in_row = True

    def handle_endtag(self, tag):
        self._in_row &= tag != "tr"

    def handle_data(self, data):
        self.text += data
        if self._in_row:
            self.rows[-1].append(data)

    def stands_alone(self):
        sources = [keys.get("src", keys.get("href", "data:")) for _, keys in self.tags]
        return all(each.startswith("data:") for each in sources) and "script" not in dict(self.tags)
