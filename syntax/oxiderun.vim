syntax match Title /\%^.*/
syntax match Comment /^  \%(assumed\|compiler\): .*/
syntax match Function /^    [▁-█!·∞]\+$/
syntax match DiagnosticOk /^  as expected$/
syntax match DiagnosticWarn /^  \%(warning\[\|no thread wrote\|this launch was guessed\|the launch is not\).*/
syntax match DiagnosticError /^  \%(error\[\|unexpected:\).*/
