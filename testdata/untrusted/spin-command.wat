;; A command that loops for ever.
;; expect: crash Timeout
(module
  (memory (export "memory") 1)
  (func (export "_start") (loop $again (br $again))))
