from qini.cli import app

app(prog_name="qini")
