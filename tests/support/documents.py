"""Small files in the formats that are not plain text."""

import io
import zipfile

from openpyxl import Workbook


def workbook(**sheets):
    book = Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def word(body, footnote=""):
    """`body` and `footnote` are WordprocessingML."""
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f"<w:document {space}><w:body>{body}</w:body></w:document>")
        notes = f'<w:footnotes {space}><w:footnote w:id="1">{footnote}</w:footnote></w:footnotes>'
        archive.writestr("word/footnotes.xml", notes)
    return file.getvalue()


def pdf(*pages):
    """Each page is a list of lines, or None for a picture."""
    font = "<</Font<</F <</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>> >> >>"
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for lines in pages:
        drawn = "q 99 0 0 99 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
        if lines is not None:
            drawn = "BT /F 12 Tf 14 TL 20 280 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
        page = (
            f"/Type/Page/Parent 2 0 R/MediaBox[0 0 300 300]/Resources{font}/Contents {len(objects) + 2} 0 R"
        )
        objects += [f"<<{page}>>", f"<</Length {len(drawn)}>>stream\n{drawn}\nendstream"]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, start=1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF\n".encode("cp1252")
