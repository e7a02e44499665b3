from projbench.cli.main import main

main()
