shop:
  target: test
  outputs:
    test:
      type: spark
      method: thrift
      host: 127.0.0.1
      port: "{{ env_var('FIRESTEEL_PORT') | int }}"
      schema: analytics
      threads: 2
