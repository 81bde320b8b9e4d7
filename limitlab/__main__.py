from limitlab.cli import main

main()
