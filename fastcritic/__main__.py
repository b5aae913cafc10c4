from fastcritic.cli import main

main(prog_name="fastcritic")
