"""The names of our commands and code actions. docs/protocol.md is their contract."""

RUN, DEBUG, SANITIZE, SAVE_RUN = "oxide.run", "oxide.debug", "oxide.sanitize", "oxide.saveRun"
RUN_PROGRAM, DEBUG_PROGRAM = "oxide.runProgram", "oxide.debugProgram"
SHOW_PTX = "oxide.showPtx"
SHOW_SASS = "oxide.showSass"
SAVED_PTX = "oxide.savedPtx"
SHOW_LAUNCHES = "oxide.showLaunches"
DOCTOR, PROVE = "oxide.doctor", "oxide.prove"
FETCH = "oxide.fetch"
CHOOSE_FEATURES = "oxide.chooseFeatures"
PICK_INSTANCE = "oxide.pickInstance"
COMMANDS = (
    RUN,
    DEBUG,
    SANITIZE,
    SAVE_RUN,
    RUN_PROGRAM,
    DEBUG_PROGRAM,
    SHOW_PTX,
    SHOW_SASS,
    SAVED_PTX,
    SHOW_LAUNCHES,
    DOCTOR,
    PROVE,
    FETCH,
    CHOOSE_FEATURES,
    PICK_INSTANCE,
)

QUICK_FIX, REFACTOR, SHOW, SAVE = "quickfix", "refactor.rewrite", "source.oxide.ptx", "source.oxide.run"
ACTION_KINDS = (QUICK_FIX, REFACTOR, SHOW, SAVE)
