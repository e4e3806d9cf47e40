from skysift.cli.main import main

main()
