from synct_gui.cli.main import main

main()
