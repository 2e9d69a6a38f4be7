from halocline._cli.main import main

main()
