" NVIDIA SASS. Where two items start at one place, the later one wins.
if exists("b:current_syntax")
  finish
endif

syntax case match
syntax match nvsassOpcode /\<\u[A-Z0-9_]\+\>/
syntax match nvsassTensor /\<\u\{1,4}MMA\>/
syntax match nvsassModifier /\.\w\+/
syntax match nvsassNumber /\<\(0x\x\+\|\d\+\(\.\d\+\)\?\(e[-+]\?\d\+\)\?\)\>/
syntax match nvsassRegister /\<\(U\?R\(\d\+\|Z\)\|U\?P[0-7TR]\|S\?B\d\+\|SR_\w\+\)\>/
syntax match nvsassGuard /@!\?U\?P[0-7T]\>/
syntax match nvsassControl /\[[BR-][-0-9]*:[^] ]*\]/
syntax match nvsassLabel /^\s*[0-9A-Za-z_.$]\+:\ze\(\s\|$\)\|`([^)]*)/
syntax match nvsassComment "//.*"
syntax region nvsassComment start="/\*" end="\*/"

highlight default link nvsassOpcode Statement
highlight default link nvsassTensor Function
highlight default link nvsassModifier Type
highlight default link nvsassNumber Number
highlight default link nvsassRegister Identifier
highlight default link nvsassGuard Conditional
highlight default link nvsassControl Special
highlight default link nvsassLabel Label
highlight default link nvsassComment Comment

let b:current_syntax = "nvsass"
