from oxide_lsp.cli.main import main

main()
