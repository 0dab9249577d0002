from qini.cli import main

main(prog_name="qini")
