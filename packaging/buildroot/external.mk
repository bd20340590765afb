include $(BR2_EXTERNAL_EPROF_PATH)/package/eprof/eprof.mk
