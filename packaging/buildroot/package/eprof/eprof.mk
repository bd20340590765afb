################################################################################
#
# eprof
#
################################################################################

EPROF_VERSION = 0.1.0
EPROF_SITE = $(call qstrip,$(BR2_PACKAGE_EPROF_SITE))
EPROF_LICENSE = MIT or Apache-2.0
EPROF_LICENSE_FILES = LICENSE-APACHE LICENSE-MIT
EPROF_BOARD = $(call qstrip,$(BR2_PACKAGE_EPROF_BOARD))

# Buildroot reads this file also when the package is off and has no site.
ifneq ($(EPROF_SITE),)
ifeq ($(findstring ://,$(EPROF_SITE)),)
EPROF_SITE_METHOD = local
endif
endif

# Before Linux 4.11, the probes' options end in EVENT. Kconfig drops the spelling that it does not know.
ifeq ($(BR2_PACKAGE_EPROF_TRACING),y)
define EPROF_LINUX_CONFIG_TRACING
	$(call KCONFIG_ENABLE_OPT,CONFIG_MODULES)
	$(call KCONFIG_ENABLE_OPT,CONFIG_KPROBES)
	$(call KCONFIG_ENABLE_OPT,CONFIG_FTRACE)
	$(call KCONFIG_ENABLE_OPT,CONFIG_FTRACE_SYSCALLS)
	$(call KCONFIG_ENABLE_OPT,CONFIG_KPROBE_EVENTS)
	$(call KCONFIG_ENABLE_OPT,CONFIG_UPROBE_EVENTS)
	$(call KCONFIG_ENABLE_OPT,CONFIG_KPROBE_EVENT)
	$(call KCONFIG_ENABLE_OPT,CONFIG_UPROBE_EVENT)
	$(call KCONFIG_ENABLE_OPT,CONFIG_BPF_SYSCALL)
	$(call KCONFIG_ENABLE_OPT,CONFIG_BPF_EVENTS)
endef
endif

define EPROF_LINUX_CONFIG_FIXUPS
	$(call KCONFIG_ENABLE_OPT,CONFIG_PERF_EVENTS)
	$(call KCONFIG_ENABLE_OPT,CONFIG_HIGH_RES_TIMERS)
	$(call KCONFIG_ENABLE_OPT,CONFIG_KALLSYMS)
	$(call KCONFIG_ENABLE_OPT,CONFIG_PROC_FS)
	$(call KCONFIG_ENABLE_OPT,CONFIG_SYSFS)
	$(EPROF_LINUX_CONFIG_TRACING)
endef

ifeq ($(BR2_PACKAGE_EPROF_FLIGHT),y)
# A Yocto layer must hold its own files, so both packages take them from there.
EPROF_SERVICE = $(BR2_EXTERNAL_EPROF_PATH)/../meta-eprof/recipes-devtools/eprof/files/eprof-flight

define EPROF_INSTALL_SETTINGS
	$(INSTALL) -D -m 0644 $(EPROF_SERVICE).conf $(TARGET_DIR)/etc/default/eprof-flight
endef
EPROF_POST_INSTALL_TARGET_HOOKS += EPROF_INSTALL_SETTINGS

define EPROF_INSTALL_INIT_SYSV
	$(INSTALL) -D -m 0755 $(EPROF_SERVICE) $(TARGET_DIR)/etc/init.d/S00eprof-flight
endef

define EPROF_INSTALL_INIT_SYSTEMD
	$(INSTALL) -D -m 0644 $(EPROF_SERVICE).service \
		$(TARGET_DIR)/usr/lib/systemd/system/eprof-flight.service
endef
endif

ifeq ($(BR2_PACKAGE_EPROF_FROM_SOURCE),y)

EPROF_SOURCE = eprof-$(EPROF_VERSION)-src.tar.gz
EPROF_OVERRIDE_SRCDIR_RSYNC_EXCLUSIONS = --exclude=/target --exclude=/dist
EPROF_CARGO_BUILD_OPTS = --no-default-features --features board
EPROF_CARGO_INSTALL_OPTS = $(EPROF_CARGO_BUILD_OPTS)

# Buildroot overrides these settings of Cargo.toml, which keep eprof small.
EPROF_CARGO_ENV = \
	CARGO_PROFILE_RELEASE_CODEGEN_UNITS=1 \
	CARGO_PROFILE_RELEASE_LTO=true

# Buildroot vendors only what it downloads, yet always builds offline.
define EPROF_FETCH_CRATES
	cd $(@D) && $(TARGET_MAKE_ENV) $(PKG_COMMON_CARGO_ENV) cargo fetch --locked
endef
EPROF_PRE_BUILD_HOOKS += EPROF_FETCH_CRATES

$(eval $(cargo-package))

else

EPROF_SOURCE = eprof-$(EPROF_VERSION)-$(EPROF_BOARD).tar.gz

ifeq ($(EPROF_SITE_METHOD),local)
EPROF_BINARY = dist/$(EPROF_BOARD)/eprof
EPROF_OVERRIDE_SRCDIR_RSYNC_EXCLUSIONS = \
	--include='/LICENSE-*' --include=/dist --include=/dist/$(EPROF_BOARD) \
	--include=/$(EPROF_BINARY) --exclude='*'

# Before the copy is stamped as done, so that the next make tries again.
define EPROF_CHECK_BINARY
	$(Q)test -f $(EPROF_SITE)/$(EPROF_BINARY) || { \
		echo "eprof: run 'make dist BOARD=$(EPROF_BOARD)' in $(EPROF_SITE) first" >&2; \
		exit 1; \
	}
endef
EPROF_PRE_RSYNC_HOOKS += EPROF_CHECK_BINARY
else
EPROF_BINARY = eprof
EPROF_LICENSE += , others for what is linked in (see THIRD-PARTY-LICENSES)
EPROF_LICENSE_FILES += THIRD-PARTY-LICENSES COPYRIGHT-rust.html
endif

define EPROF_INSTALL_TARGET_CMDS
	$(INSTALL) -D -m 0755 $(@D)/$(EPROF_BINARY) $(TARGET_DIR)/usr/bin/eprof
endef

$(eval $(generic-package))

endif
