package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wasmworker/wasmworker/internal/admin"
	"github.com/wasmworker/wasmworker/internal/catalog"
	"github.com/wasmworker/wasmworker/internal/config"
)

func tenantCommand(c *cli) *cobra.Command {
	return group("tenant", "Make tenants, and set their limits and tokens",
		tenantCreate(c), tenantList(c), tenantSet(c), tenantToken(c), tenantDelete(c))
}

// limitFlags adds a flag for each limit, and returns a function that gathers those which were given.
func limitFlags(flags *pflag.FlagSet) func(tenant string) admin.TenantLimits {
	defaults := config.Describe(config.DefaultTenant())
	limits := [][2]string{
		{"weight", "its share of the CPU when there is not enough, `N`"},
		{"cpu", "the most `CORES` that it may use, such as 0.5"},
		{"memory", "the `SIZE` that the memory limits of its running handlers may add up to"},
		{"concurrency", "how many of its handlers may run at once, `N`"},
		{"module_size", "the largest `SIZE` of a module"},
		{"output", "the largest `SIZE` of a message that it sends or its handlers write"},
		{"log_rate", "the `RATE` of its log lines"},
		{"kv_size", "the `SIZE` of its key-value data"},
		{"backlog", "how many messages its queues may hold, `N`"},
		{"workers", "how many workers it may have, `N`"},
	}
	flagOf := func(limit string) string { return strings.ReplaceAll(limit, "_", "-") }
	for _, limit := range limits {
		flags.String(flagOf(limit[0]), "", fmt.Sprintf("%s (at first %v)", limit[1], cmp.Or(defaults[limit[0]], any("no limit"))))
	}
	allow := map[string]any{
		"http":    flags.StringSlice("allow-http", nil, "the `ORIGINS` that its handlers, notify and oci:// may reach"),
		"publish": flags.StringSlice("allow-publish", nil, "the `NAMES` of its own queues and exchanges that its handlers may publish to, or *"),
		"kv":      flags.Bool("allow-kv", false, "let its handlers keep key-value data"),
	}
	return func(tenant string) admin.TenantLimits {
		maps.DeleteFunc(allow, func(name string, _ any) bool { return !flags.Changed("allow-" + name) })
		given := map[string]any{"allow": allow}
		for _, limit := range limits {
			if f := flags.Lookup(flagOf(limit[0])); f.Changed {
				given[limit[0]] = f.Value.String()
			}
		}
		return admin.TenantLimits{TenantRef: admin.TenantRef{Tenant: tenant}, Limits: given}
	}
}

// showToken keeps stdout for the token alone, so that a script can take it.
func showToken(t admin.NewToken) string {
	notice("This token of %s has the id %s. It cannot be shown again.", t.Tenant, t.ID)
	return t.Token
}

func tenantCreate(c *cli) *cobra.Command {
	cmd := &cobra.Command{
		Use: "create TENANT", Short: "Make a tenant, and print its first token", Args: takes(1, 1),
		Example: "  token=$(wasmworker tenant create acme --weight 2 --allow-kv)",
	}
	limits := limitFlags(cmd.Flags())
	cmd.RunE = c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
		return tell(ctx, c, api, admin.CreateTenant, limits(args[0]), showToken)
	})
	return cmd
}

func tenantSet(c *cli) *cobra.Command {
	cmd := &cobra.Command{Use: "set TENANT", Short: "Change a tenant's limits; workers that are then beyond them stop", Args: takes(1, 1)}
	limits := limitFlags(cmd.Flags())
	cmd.RunE = c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
		return tell(ctx, c, api, admin.SetLimits, limits(args[0]), says[admin.Done]("set the limits of "+args[0]))
	})
	return cmd
}

func tenantList(c *cli) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the tenants, with their limits and the ids of their tokens", Args: takes(0, 0),
		RunE: c.onHost(func(ctx context.Context, api *admin.Client, _ []string) error {
			return table(ctx, c, api, admin.ListTenants, admin.None{}, "TENANT WEIGHT CPU MEMORY CONCURRENCY BACKLOG KV-SIZE TOKENS", func(t admin.TenantInfo) []any {
				var ids []string
				for _, token := range t.Tokens {
					ids = append(ids, token.ID)
				}
				l := t.Limits
				return []any{t.Tenant, l["weight"], cmp.Or(l["cpu"], any("-")), l["memory"], l["concurrency"], l["backlog"], l["kv_size"], strings.Join(ids, " ")}
			})
		}),
	}
}

func tenantToken(c *cli) *cobra.Command {
	var revoke string
	cmd := &cobra.Command{Use: "token TENANT", Short: "Print another token for a tenant, or revoke one", Args: takes(1, 1)}
	cmd.RunE = c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
		tenant := admin.TenantRef{Tenant: args[0]}
		if cmd.Flag("revoke").Changed {
			return tell(ctx, c, api, admin.RevokeToken, admin.TokenRef{TenantRef: tenant, ID: catalog.TokenID(revoke)}, says[admin.Done]("revoked"))
		}
		return tell(ctx, c, api, admin.CreateToken, tenant, showToken)
	})
	cmd.Flags().StringVar(&revoke, "revoke", "", "revoke the token with this `ID`, or the token itself, or all")
	return cmd
}

func tenantDelete(c *cli) *cobra.Command {
	var in admin.TenantRemoval
	cmd := &cobra.Command{
		Use: "delete TENANT", Short: "Remove a tenant with its tokens, workers, modules and queues", Args: takes(1, 1),
		RunE: c.onHost(func(ctx context.Context, api *admin.Client, args []string) error {
			in.Tenant = args[0]
			return tell(ctx, c, api, admin.DeleteTenant, in, says[admin.Done]("deleted the tenant "+in.Tenant))
		}),
	}
	cmd.Flags().BoolVar(&in.Purge, "purge", false, "lose the messages that its queues still hold")
	return cmd
}
