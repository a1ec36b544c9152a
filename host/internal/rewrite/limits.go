package rewrite

// The limits on a module. The compiler allocates what a module declares, so every count has one.
const (
	MaxSize         = 128 << 20
	MaxTableEntries = 1 << 20 // in all tables together, declared and grown

	maxTypeBytes   = 256 << 10 // the whole type section
	maxValues      = 1000      // parameters, or results, of one type
	maxImports     = 1000
	maxExports     = 100_000
	maxFunctions   = 500_000
	maxTables      = 100
	maxGlobals     = 50_000
	maxSegments    = 200_000 // of data, and of elements
	maxElements    = 500_000 // in all element segments together
	maxNameBytes   = 4096    // of an import or export
	maxBodyBytes   = 8 << 20
	maxBodyValues  = 16 << 20 // instructions, and the values that calls and blocks pass
	maxLocals      = 50_000
	maxTotalLocals = 10_000_000
	maxNesting     = 100_000
	maxHelpers     = 10_000 // different bulk operations, by their segments and tables

	// Rewriting makes real code up to a third longer.
	maxRewrittenCode = 2 * MaxSize

	// A module is Tiny if it has little code, and few of what the compiler multiplies that by.
	tinyCode = 2 << 10
	tinyWork = 500
)

func limit(what string, n, most uint64) {
	if n > most {
		refuse("it has %d %s, and the limit is %d", n, what, most)
	}
}
