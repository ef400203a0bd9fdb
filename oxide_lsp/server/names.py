"""The names of our commands and code actions. docs/protocol.md is their contract."""

RUN = "oxide.run"
DEBUG = "oxide.debug"
SANITIZE = "oxide.sanitize"
PROFILE = "oxide.profile"
TUNE = "oxide.tune"
SAVE_RUN = "oxide.saveRun"
SAVE_OUTPUTS = "oxide.saveOutputs"
SHOW_VALUES = "oxide.values"
STOP = "oxide.stop"
RUN_PROGRAM = "oxide.runProgram"
DEBUG_PROGRAM = "oxide.debugProgram"
SHOW_PTX = "oxide.showPtx"
SHOW_SASS = "oxide.showSass"
SAVED_PTX = "oxide.savedPtx"
FOLLOW_LISTING = "oxide.followListing"
SHOW_LAUNCHES = "oxide.showLaunches"
DOCTOR = "oxide.doctor"
PROVE = "oxide.prove"
SHOW_COST = "oxide.showCost"
FETCH = "oxide.fetch"
CHOOSE_FEATURES = "oxide.chooseFeatures"
PICK_INSTANCE = "oxide.pickInstance"
COMMANDS = (
    RUN,
    DEBUG,
    SANITIZE,
    PROFILE,
    TUNE,
    SAVE_RUN,
    SAVE_OUTPUTS,
    SHOW_VALUES,
    STOP,
    RUN_PROGRAM,
    DEBUG_PROGRAM,
    SHOW_PTX,
    SHOW_SASS,
    SAVED_PTX,
    FOLLOW_LISTING,
    SHOW_LAUNCHES,
    DOCTOR,
    PROVE,
    SHOW_COST,
    FETCH,
    CHOOSE_FEATURES,
    PICK_INSTANCE,
)

QUICK_FIX = "quickfix"
REFACTOR = "refactor.rewrite"
SOURCE_PTX = "source.oxide.ptx"
SOURCE_RUN = "source.oxide.run"
ACTION_KINDS = (QUICK_FIX, REFACTOR, SOURCE_PTX, SOURCE_RUN)
