"""The public tables and their columns. A released column stays for ever; rows may hold more."""

_TABLES = {
    "programs": """program name platform signature devices eager compiled_here calls time_us flops
        total_bytes peak_bytes argument_bytes output_bytes temp_bytes alias_bytes target
        capacity_bytes verdict""",
    "arguments": "program path shape size_bytes sharding used donated aliased_to",
    "ops": "program op opcode shape jax_op file line calls time_us self_us flops bytes_accessed",
    "lines": "file line source time_us estimated host_us peak_bytes",
    "buffers": """program op index shape size_bytes kind donated space start end at_peak allocation
        offset file line path last_use""",
    "arrays": "holder shape size_bytes device new",
    "devices": """device kind compute_us collective_us copy_us idle_us start_bytes peak_bytes
        end_bytes capacity_bytes estimated host collective_overlapped_us copy_overlapped_us
        host_bound""",
    "hosts": "host devices compute_us collective_us copy_us idle_us wait_us straggler",
    "collectives": """program op kind devices calls size_bytes time_us exposed_us overlapped_us
        wait_us bytes_per_s file line""",
    "steps": "step start_us time_us device_us name host",
    "kernels": """program op kernel device calls time_us grid block registers shared_bytes
        occupancy short_name guessed""",
    "custom_calls": """program op target library routine description operands batch workspace_bytes
        calls time_us flops file line results dtype sizes looped config estimated flops_per_s
        kernels""",
    "roofline": """program op time_us flops bytes_accessed intensity flops_per_s bytes_per_s unit
        bound efficiency""",
    "callbacks": """program op kind function ordered calls time_us to_host_bytes from_host_bytes
        file line""",
    "compiles": "program name trace_us lower_us compile_us cache reason error file line",
    "passes": "program pipeline name time_us changed instructions_before instructions_after",
    "findings": "rule program op file line message fix cost_us cost_bytes evidence",
}

COLUMNS = {name: tuple(columns.split()) for name, columns in _TABLES.items()}
