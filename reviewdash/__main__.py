from reviewdash.cli import main

main()
