from nightrail.cli.main import main

main()
