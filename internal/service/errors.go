package service

import "fmt"

// An InputError is a fault in the command line, the config or a module: trying again cannot help.
type InputError struct{ Err error }

func (e InputError) Error() string { return e.Err.Error() }
func (e InputError) Unwrap() error { return e.Err }

// BadInput returns an InputError.
func BadInput(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }
