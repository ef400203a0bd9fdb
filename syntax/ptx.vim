syntax match ptxInstruction /\<[a-z][a-z0-9]*\ze\.[a-z]/
syntax keyword ptxInstruction bra ret exit trap call
syntax match ptxModifier /\.\w\+\%(::\w\+\)*/
syntax match ptxType /\.\%(pred\|b\?[bsuf]\d\+\%(x2\)\?\)\>/
syntax match ptxRegister /%\w\+/
syntax match ptxGuard /@!\?%\?\w\+/
syntax match ptxLabel /\$\w\+/
syntax match ptxNumber /\<\d\w*/
syntax match ptxComment '//.*'

highlight default link ptxInstruction Function
highlight default link ptxModifier Special
highlight default link ptxType Type
highlight default link ptxRegister Identifier
highlight default link ptxGuard Conditional
highlight default link ptxLabel Label
highlight default link ptxNumber Number
highlight default link ptxComment Comment
